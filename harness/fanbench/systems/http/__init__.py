"""Any HTTP service, driven by request templates or a recording. Its answers are not checked."""
