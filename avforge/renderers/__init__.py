"""Everything that opens a media file: probing, measuring and rendering."""
