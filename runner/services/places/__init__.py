"""Where instances live: beside the runner, or under an agent on another host or in charge of a container."""
