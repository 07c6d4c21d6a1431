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
# Without these, the same videos give about twice as many items.
caps:
  per_category: {span: 12, sync: 32, next_step: 10, chain: 8, conditioned: 12}
