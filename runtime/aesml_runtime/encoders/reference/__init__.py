"""Models as their authors run them, in torch, and their conversion. Importing these takes seconds."""
