"""Load: the plan, generator processes, pacing and recording, and the merging of what they measured."""
