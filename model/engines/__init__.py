"""What runs a checkpoint's graphs: ONNX Runtime and the native kernel on a CPU, or torch on any device."""
