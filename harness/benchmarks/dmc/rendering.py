"""Chooses how MuJoCo draws. A failed attempt spoils OpenGL for its process, so each runs in another."""

import ctypes
import os
import subprocess
import sys
import threading
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from harness import shipped
from harness.errors import StageError

_EGL_CUDA_DEVICE_NV = 0x323A
_choosing = threading.Lock()


def _egl_device(cuda_index: int) -> int | None:
    """EGL numbers the cards in its own way and lists other jobs' too; the driver can say which is which."""
    from mujoco.egl import egl_ext as egl

    query = ctypes.CFUNCTYPE(egl.EGLBoolean, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
        egl.eglGetProcAddress("eglQueryDeviceAttribEXT")
    )
    for number, device in enumerate(egl.eglQueryDevicesEXT()):
        index = ctypes.c_ssize_t(-1)
        if query(device, _EGL_CUDA_DEVICE_NV, ctypes.byref(index)) and index.value == cuda_index:
            return number
    return None


def _probe(cuda_index: int) -> None:
    """Draw one frame, and print the number of the EGL device."""
    if cuda_index >= 0 and "MUJOCO_EGL_DEVICE_ID" not in os.environ:
        if (device := _egl_device(cuda_index)) is None:
            sys.exit("no EGL device belongs to this GPU")
        os.environ["MUJOCO_EGL_DEVICE_ID"] = str(device)
    from dm_control import mujoco

    physics = mujoco.Physics.from_xml_string('<mujoco><worldbody><geom size="1"/></worldbody></mujoco>')
    if not physics.render(16, 16).any():
        sys.exit("the frame is blank")
    print(os.environ.get("MUJOCO_EGL_DEVICE_ID", ""), flush=True)
    os._exit(0)


@cache
def _choose(cuda_index: int) -> str:
    attempts = [("osmesa", -1), ("egl", -1)]
    if cuda_index >= 0:
        attempts.insert(0, ("egl", cuda_index))
    if wanted := os.environ.get("MUJOCO_GL"):
        attempts.insert(0, (wanted, cuda_index if wanted == "egl" else -1))
    problems = {}
    for name, index in attempts:
        chosen = {"MUJOCO_GL": name, "PYOPENGL_PLATFORM": name if name in ("egl", "osmesa") else "glx"}
        command = shipped.python_command(__name__, f"_probe({index})")
        result = subprocess.run(command, env=os.environ | chosen, capture_output=True, text=True)
        if result.returncode == 0:
            os.environ.update(chosen)
            if device := result.stdout.strip().rpartition("\n")[2]:
                os.environ["MUJOCO_EGL_DEVICE_ID"] = device
            return f"{name}, on GPU {index}" if index >= 0 else name
        problems[name] = result.stderr.strip().rpartition("\n")[2]
    os.environ["MUJOCO_GL"] = "disable"  # learning from states still works
    os.environ.pop("PYOPENGL_PLATFORM", None)
    return "none: " + "; ".join(f"{name}: {problem}" for name, problem in problems.items())


def prepare(cuda_index: int | None, needed: bool = True) -> str:
    """Set up the environment before dm_control is imported, and return a description of the renderer."""
    with _choosing:
        renderer = _choose(-1 if cuda_index is None else cuda_index)
    if needed and renderer.startswith("none"):
        raise StageError(
            "MuJoCo cannot render here. Install libosmesa6 for a CPU, or libegl1 beside NVIDIA's driver "
            f"for a GPU ({renderer.removeprefix('none: ')})"
        )
    # torch imports Triton whenever it first compiles, which crashes the process once Mesa's LLVM is loaded.
    if find_spec("triton"):
        import_module("triton")
    return renderer
