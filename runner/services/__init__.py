"""Services: instances, their readiness and resource use, and proxies."""
