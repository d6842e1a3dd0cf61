"""Open reports in Chromium at four widths, and fail on a fault of layout or on any request.

It needs Playwright.
"""

import argparse
import shutil
import sys
from pathlib import Path

WIDTHS = {"laptop": 1280, "tablet": 820, "phone": 375, "small-phone": 320}
SMALLEST_TEXT = 10
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"

FAULTS = """smallest => {
  document.querySelectorAll("details").forEach(details => details.open = true);
  const faults = [], boxes = [], width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; node = walker.nextNode();) {
    const text = node.data.trim().slice(0, 40), parent = node.parentElement;
    if (!text) continue;
    const range = document.createRange(), svg = parent.closest("svg");
    range.selectNodeContents(node);
    const frame = (svg || parent.closest(".scroll") || document.body).getBoundingClientRect();
    const scale = svg ? frame.width / svg.viewBox.baseVal.width : 1;
    const size = scale * parseFloat(getComputedStyle(parent).fontSize);
    for (const r of range.getClientRects()) {
      if (!r.width || !r.height) continue;
      if (size < smallest) faults.push(`${size.toFixed(1)} px: ${text}`);
      if (r.left < frame.left - 1 || r.right > frame.right + 1 || r.top < frame.top - 1
          || r.bottom > frame.bottom + 1) faults.push(`clipped: ${text}`);
      boxes.push({r, text, node});
    }
  }
  boxes.forEach((a, i) => boxes.slice(0, i).forEach(b => {
    const across = Math.min(a.r.right, b.r.right) - Math.max(a.r.left, b.r.left);
    const down = Math.min(a.r.bottom, b.r.bottom) - Math.max(a.r.top, b.r.top);
    // A line's box is taller than its letters.
    if (a.node !== b.node && across > 0.5 && down > 0.2 * Math.min(a.r.height, b.r.height))
      faults.push(`overlap: ${a.text} | ${b.text}`);
  }));
  return [...new Set(faults)];
}"""


def layout(pages, shots):
    """Print each page's clipped, overlapping or tiny text, and its requests. True if none."""
    from playwright.sync_api import sync_playwright

    clean = True
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        tab = playwright.chromium.launch(executable_path=program, args=QUIET.split()).new_page()
        requests = []
        tab.on("request", lambda request: requests.append(request.url))
        for number, page in enumerate(pages):
            for name, width in WIDTHS.items():
                requests.clear()
                tab.set_viewport_size({"width": width, "height": 900})
                tab.goto(address := page.resolve().as_uri())
                if shots:
                    tab.screenshot(path=shots / f"{number}-{name}.png", full_page=True)
                faults = tab.evaluate(FAULTS, SMALLEST_TEXT)
                faults += [f"request: {url}" for url in requests if url != address]
                print(f"{page}, {name}:", "; ".join(faults[:8]) or "clean")
                clean &= not faults
    return clean


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path, nargs="+")
    parser.add_argument("--shots", type=Path, help="a folder for screenshots")
    options = parser.parse_args()
    sys.exit(not layout(options.pages, options.shots))


if __name__ == "__main__":
    main()
