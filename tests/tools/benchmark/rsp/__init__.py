"""The parts of rsp-bench."""
