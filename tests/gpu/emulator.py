"""A stand-in for a GPU that runs what numba-cuda-mlir really compiles.

Each kernel is compiled for sm_90, all the way to a cubin. The LLVM IR that went to NVIDIA's
optimiser is then compiled for this CPU, and a block's threads run as coroutines that take turns
from one barrier to the next. It does not cover that optimiser, the driver or the hardware.
"""

import ctypes
import re
from functools import cache
from unittest import mock

import numba
import numpy as np
from llvmlite import binding
from numba_cuda_mlir import tools
from numba_cuda_mlir.numba_cuda.typing.typeof import typeof

from epinfer.engine.backends.gpu import card
from epinfer.engine.backends.gpu.host import Host
from epinfer.engine.backends.gpu.reductions import THREADS

CONTEXT_WORDS, STACK_WORDS = 1024, 2**15
LINK, STACK, STACK_SIZE = 1, 2, 4  # Words of Linux's ucontext_t.
BLOCK, THREAD, STOPPED_AT, OWN_CONTEXT, MAIN_CONTEXT, ARGUMENTS = range(6)  # Words of @state.
FINISHED = -1

_libc, _address = ctypes.CDLL(None), ctypes.c_int64
getcontext = ctypes.CFUNCTYPE(ctypes.c_int, _address)(("getcontext", _libc))
makecontext = ctypes.CFUNCTYPE(None, _address, _address, ctypes.c_int)(("makecontext", _libc))
swapcontext = ctypes.CFUNCTYPE(ctypes.c_int, _address, _address)(("swapcontext", _libc))

LIBDEVICE = {
    "double_as_longlong": "%r = bitcast double %0 to i64",
    "longlong_as_double": "%r = bitcast i64 %0 to double",
    "float_as_int": "%r = bitcast float %0 to i32",
    "int_as_float": "%r = bitcast i32 %0 to float",
    "fast_fdividef": "%r = fdiv float %0, %1",
    "fast_log2f": "%r = call float @llvm.log2.f32(float %0)",
    "rsqrtf": "%root = call float @llvm.sqrt.f32(float %0)\n%r = fdiv float 1.0, %root",
    "umin": "%r = call i32 @llvm.umin.i32(i32 %0, i32 %1)",
    "dmul_rn": "%r = fmul double %0, %1",
}


def target(capability=(9, 0)):
    """The compiler asks the driver what to compile for, even when it has been told."""

    def answer(kind=str):
        return capability if kind is tuple else "sm_{}{}".format(*capability)

    return mock.patch.object(tools, "get_gpu_compute_capability", answer)


class Emulator(Host):
    """Threads take their turns in rising order, or falling. Without a race, that cannot matter."""

    name, threads = "an emulated sm_90", THREADS

    def __init__(self, falling=False):
        self.order = np.arange(THREADS)[:: -1 if falling else 1].copy()

    def kernel(self, source):
        def launch(blocks, *arguments):
            program = compiled(source, tuple(map(typeof, arguments)))
            program.run(blocks, [word for a in arguments for word in _words(a)], self.order)

        return launch


def _words(argument):
    """An array is passed as MLIR's memref: two addresses, an offset, the sizes and the strides."""
    if isinstance(argument, np.ndarray):
        assert argument.size
        address, strides = argument.ctypes.data, np.array(argument.strides) // argument.itemsize
        return [address, address, 0, *argument.shape, *strides]
    return [np.array(argument).view(np.int64)]


@cache
def compiled(source, signature):
    with target():
        kernel = card.dispatcher(source)
        result = kernel.compile(signature)
        assert result.metadata["cubin"].startswith(b"\x7fELF")
        return Program(kernel.inspect_llvm(signature))


class Program:
    def __init__(self, nvvm):
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        features = binding.get_host_cpu_features().flatten()
        machine = binding.Target.from_default_triple().create_target_machine(
            binding.get_host_cpu_name(), features, jit=True
        )
        module = binding.parse_assembly(_for_this_cpu(nvvm))
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(1))
        passes.getModulePassManager().run(module, passes)
        self.engine = binding.create_mcjit_compiler(module, machine)
        self.engine.finalize_object()
        self.state = self._array("state", 512).view(np.int64)
        found = re.findall(r"^@(static_shared\w+) = .*?\[(\d+) x double", nvvm, re.M)
        self.shared = [self._array(name, int(size)) for name, size in found]
        self.contexts = np.zeros((THREADS + 1, CONTEXT_WORDS), np.int64)
        self.stacks = np.empty((THREADS, STACK_WORDS), np.int64)

    def _array(self, name, size):
        address = self.engine.get_global_value_address(name)
        return np.ctypeslib.as_array((ctypes.c_double * size).from_address(address))

    def run(self, blocks, words, order):
        self.state[ARGUMENTS : ARGUMENTS + len(words)] = words
        start = self.engine.get_function_address("start")
        for block in range(blocks)[:: order[1] - order[0]]:
            for array in self.shared:
                array.fill(np.nan)
            self.state[BLOCK] = block
            together = _run_block(start, self.state, self.contexts, self.stacks, order)
            assert together, "A block's threads stopped at different barriers."


@numba.njit
def _run_block(start, state, contexts, stacks, order):
    main = state[MAIN_CONTEXT] = np.int64(contexts[-1].ctypes.data)
    for thread in order:
        context = contexts[thread]
        getcontext(context.ctypes.data)
        context[LINK], context[STACK] = main, stacks[thread].ctypes.data
        context[STACK_SIZE] = stacks[thread].nbytes
        makecontext(context.ctypes.data, start, 0)
    stops = np.zeros(len(order), np.int64)
    while stops[0] != FINISHED:
        for thread in order:
            state[THREAD], state[OWN_CONTEXT] = thread, contexts[thread].ctypes.data
            swapcontext(main, state[OWN_CONTEXT])
            stops[thread] = state[STOPPED_AT]
        if (stops != stops[0]).any():
            return False
    return True


def _for_this_cpu(nvvm):
    name, parameters = re.search(r"define ptx_kernel void (@\w+)\((.*?)\)", nvvm).groups()
    text = re.sub(r"^(target |!|@llvm\.used).*\n", "", nvvm, flags=re.M)
    text = re.sub(r"^define (ptx_kernel )?", "define internal ", text, flags=re.M)
    text = re.sub(
        r"addrspacecast \((\[\d+ x double\]) addrspace\(3\)\* (@\w+) to .*?\*\)", r"\2", text
    )
    text = re.sub(r" addrspace\([34]\)", "", text.replace("private addrspace(3) ", ""))
    text = text.replace("addrspacecast", "bitcast")
    # A GPU fuses a product into a sum wherever it may.
    text = re.sub(r"= (fmul|fadd|fsub) ", r"= \1 contract ", text)
    text = re.sub(
        r'asm sideeffect "bar.sync 0;", ""\(\)', lambda m: f"@wait(i64 {m.start()})", text
    )
    for register, word in (("ctaid", BLOCK), ("tid", THREAD)):
        text = text.replace(f'asm "mov.u32 $0, %{register}.x;", "=r"()', f"@read(i64 {word})")
    text = re.sub(r"^declare (\w+) @__nv_(\w+)\((.*?)\)", _library_function, text, flags=re.M)
    text = re.sub(r"^define .*?^}", _with_allocas_first, text, flags=re.M | re.S)
    return text + _runtime(name, parameters.split(", "))


def _library_function(match):
    returned, name, kinds = match.groups()
    arguments = ", ".join(f"{kind} %{j}" for j, kind in enumerate(kinds.split(", ")))
    body = LIBDEVICE.get(name, f"%r = call {returned} @{name}({arguments})")
    declared = "" if name in LIBDEVICE else f"\ndeclare {returned} @{name}({kinds})"
    head = f"define internal {returned} @__nv_{name}({kinds})"
    return f"{head} {{\n  {body}\n  ret {returned} %r\n}}{declared}"


def _with_allocas_first(match):
    """Left inside a loop, they would take more of the stack on every pass."""
    head, body = match.group().split("\n", 1)
    pattern = r"^  %(\d+) = alloca .*\n"
    numbers = set(re.findall(pattern, body, re.M))
    moved = "".join(m.group() for m in re.finditer(pattern, body, re.M))
    body = re.sub(
        r"^; <label>:(\d+):", r"\1:", moved + re.sub(pattern, "", body, flags=re.M), flags=re.M
    )
    return (
        head + "\n" + re.sub(r"%(\d+)\b", lambda m: f"%a{m[1]}" if m[1] in numbers else m[0], body)
    )


def _runtime(kernel, kinds):
    def word(j):
        return f"ptr getelementptr (i64, ptr @state, i64 {j})"

    loads = "\n".join(f"%a{j} = load {k}, {word(ARGUMENTS + j)}" for j, k in enumerate(kinds))
    return f"""
        @state = global [512 x i64] zeroinitializer
        declare i32 @swapcontext(ptr, ptr)
        define internal i32 @read(i64 %word) {{
            %place = getelementptr i64, ptr @state, i64 %word
            %value = load i32, ptr %place
            ret i32 %value
        }}
        define internal void @wait(i64 %barrier) noinline {{
            store i64 %barrier, {word(STOPPED_AT)}
            %own = load ptr, {word(OWN_CONTEXT)}
            %main = load ptr, {word(MAIN_CONTEXT)}
            call i32 @swapcontext(ptr %own, ptr %main)
            ret void
        }}
        define void @start() {{
            {loads}
            call void {kernel}({", ".join(f"{kind} %a{j}" for j, kind in enumerate(kinds))})
            store i64 {FINISHED}, {word(STOPPED_AT)}
            ret void
        }}
    """
