"""For browser-use 1.0, whose agent runs on Pydantic AI and drives the browser from Python."""
