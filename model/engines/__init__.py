"""What runs a checkpoint's graphs: ONNX Runtime on a CPU, or torch on any device."""
