"""The sampling families. Each is one module, and the verbs know none of them."""
