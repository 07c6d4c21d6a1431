# The manifest of `avforge demo`. Paths are relative to this file.
name: demo
workspace: work
splits: {validation: 0.2, test: 0.25}
sources:
  - dataset: table
    name: shapes
    annotations: demo-events.csv
    media: videos
    license: CC0 1.0
