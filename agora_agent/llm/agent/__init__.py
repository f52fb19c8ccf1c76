"""One run of the agent. `runner` takes it step by step, and `requests` builds what the model is sent."""
