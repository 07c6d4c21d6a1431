"""The client of OpenAI-style servers, and vLLM's launcher. They take finished text and files."""
