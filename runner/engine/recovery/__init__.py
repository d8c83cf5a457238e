"""After a run was broken off: resuming it, and running the deferred steps that it left."""
