"""Starting ONNX Runtime."""

from typing import Any


def start_session(model: bytes | str) -> Any:
    """Make a session that runs on its caller's thread: cores are shared out by picture."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows ignores the variable that kinhash sets
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # errors arrive as exceptions
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
