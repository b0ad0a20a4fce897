"""The DevTools hooks that hold documents and requests inside Chromium."""
