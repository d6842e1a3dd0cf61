"""Draw readme.png from the bundled examples. Run as: python docs/figures/readme.py"""

import io
from importlib.resources import files
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import epinfer as ei
from epinfer.report.figures import style

examples = Path(str(files("epinfer") / "examples"))
seir = ei.fit(ei.Model.from_file(examples / "seir.toml"), examples / "seir_counts.csv", seed=1)
cases = ei.read_linelist(examples / "linelist_simulated.csv", as_of="2020-02-11")

figure = Figure(figsize=(10, 4.3), dpi=170, layout="constrained")
figure.get_layout_engine().set(wspace=0.06, hspace=0.06)
ax = figure.subplot_mosaic(
    [["cases", "tree"], ["R", "tree"]], width_ratios=[3, 2], height_ratios=[3, 2]
)
ax["R"].sharex(ax["cases"])

past, ahead = ei.states(seir, seed=1), ei.forecast(seir, 21, seed=1)
for paths in ahead, past:
    ei.report.course(paths, "R_effective", ax["R"])
    ei.report.course(paths, "cases", ax["cases"])
ax["R"].axhline(1, color=style.INK, linewidth=0.7)
style.label(ax["cases"], "From case counts: a fitted SEIR model and its forecast", y="Cases a day")
style.label(ax["R"], y="Reproduction number")
ax["cases"].tick_params(labelbottom=False)
handles = ax["cases"].get_legend_handles_labels()[0]
keys = {"Simulated data": handles[-1], "Fit": handles[-2], "Forecast": handles[2]}
style.legend(ax["cases"], handles=[*keys.values()], labels=[*keys], loc="upper left")
figure.align_ylabels()

ei.report.transmission_tree(cases, ax["tree"])
for name in list(ax["tree"].texts):
    name.remove()
style.label(ax["tree"], "From a line list: who infected whom, and when")

figure.savefig(stream := io.BytesIO(), format="png")
small = Image.open(stream).convert("RGB").quantize(256, dither=Image.Dither.NONE)
small.save(Path(__file__).with_suffix(".png"), optimize=True)
