"""Sets how this process waits for its GPUs. See README.md, above all on fork."""

import ctypes
import os


def apply(policy, retain=None):
    """Applies a policy such as "block", and retains the devices that `retain` selects."""
    here = os.path.dirname(os.path.abspath(__file__))
    library = ctypes.CDLL(os.path.join(here, "libcudactx.so"))
    library.cudactx_apply.argtypes = [ctypes.c_char_p, ctypes.c_char_p]
    library.cudactx_apply.restype = ctypes.c_void_p
    library.cudactx_free.argtypes = [ctypes.c_void_p]

    error = library.cudactx_apply(policy.encode(), retain.encode() if retain else None)
    if error:
        message = ctypes.string_at(error).decode(errors="replace")
        library.cudactx_free(error)
        raise RuntimeError(message)
