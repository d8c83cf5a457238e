"""Git refs built once each and repositories mirrored once each, in a cache that runs share."""
