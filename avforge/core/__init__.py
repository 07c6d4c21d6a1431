"""Records, timelines, the manifest, and the files of a workspace."""
