"""NVIDIA's driver: calling it, and finding a GPU that will do."""

from typing import Any

from evofuse_runtime.errors import UserError

OLDEST_DRIVER = 12_000
USE_THE_CPU = "or compile the pipeline without `--target cuda`"


class Driver:
    """`driver("cuMemAlloc", size)` gives what the call gives, and raises an error in place of a status."""

    def __init__(self) -> None:
        try:
            from cuda.bindings import driver
        except ImportError:
            raise UserError(
                "running on a GPU needs the package cuda-bindings", help="pip install cuda-bindings"
            ) from None
        self.api = driver
        self.has_failed = False  # The context may then be of no more use.

    def __call__(self, name: str, *arguments: object) -> Any:
        status, *results = getattr(self.api, name)(*arguments)
        if status == self.api.CUresult.CUDA_SUCCESS:
            return results[0] if len(results) == 1 else results
        self.has_failed = True
        raise _explained(name, status.name)

    def first_gpu(self, architecture: str) -> Any:
        """The first GPU that CUDA_VISIBLE_DEVICES leaves, if it can run code for an architecture such as sm_75."""
        try:
            version = self("cuDriverGetVersion")
        except RuntimeError:
            raise _no_driver() from None
        if version < OLDEST_DRIVER:
            raise _old_driver(f"it has CUDA {version // 1000}.{version % 1000 // 10}")
        self("cuInit", 0)
        gpu, attributes = self("cuDeviceGet", 0), self.api.CUdevice_attribute
        major = self("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu)
        minor = self("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu)
        if 10 * major + minor < (needed := int(architecture.removeprefix("sm_"))):
            raise UserError(
                f"the GPU has compute capability {major}.{minor}, and evofuse needs {needed / 10} or later",
                help=f"choose a newer GPU with CUDA_VISIBLE_DEVICES, {USE_THE_CPU}",
            )
        return gpu


def out_of_memory(detail: str) -> UserError:
    return UserError(
        f"the GPU has too little free memory{detail}",
        help=f"use a smaller population, end other programs on the GPU, {USE_THE_CPU}",
    )


def _no_driver() -> UserError:
    return UserError(
        "this experiment is compiled for a GPU, and no NVIDIA driver is installed",
        help=f"install the driver, {USE_THE_CPU}",
    )


def _old_driver(reason: str) -> UserError:
    return UserError(
        f"the NVIDIA driver is too old: {reason}",
        help=f"install driver 580 or later, {USE_THE_CPU}",
    )


def _explained(call: str, status: str) -> UserError:
    match status.removeprefix("CUDA_ERROR_"):
        case "STUB_LIBRARY":
            return _no_driver()
        case "NO_DEVICE":
            return UserError(
                "this experiment is compiled for a GPU, and the NVIDIA driver finds none",
                help=f"check `nvidia-smi` and CUDA_VISIBLE_DEVICES, {USE_THE_CPU}",
            )
        case "UNSUPPORTED_PTX_VERSION" | "CALL_REQUIRES_NEWER_DRIVER":
            return _old_driver(f"{call} gave {status}")
        case "NOT_INITIALIZED":
            return UserError(
                "this process cannot use the GPU, since it was forked from one that had",
                help='start processes with `multiprocessing.get_context("spawn")`',
            )
        case "OUT_OF_MEMORY":
            return out_of_memory("")
        case "LAUNCH_TIMEOUT":
            return UserError(
                "the GPU also drives a display, and the system ended a kernel that ran for too long",
                help=f"choose another GPU with CUDA_VISIBLE_DEVICES, {USE_THE_CPU}",
            )
    return UserError(f"the GPU failed: {call} gave {status}", help=f"check `nvidia-smi`, {USE_THE_CPU}")
