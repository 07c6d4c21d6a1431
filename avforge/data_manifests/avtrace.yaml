# AVTrace (arXiv:2609.19991): its twelve sources, its rules as written, and its split sizes.
# Copy this file into the folder that holds the downloads. Paths are relative to it, and
# docs/sources.md says what each `root` must hold.
name: avtrace
workspace: work
rules: paper # `strict` closes the leaks that docs/categories.md lists.
splits: {validation: 500, test: 1000}

caps:
  # The paper's Table 2.
  per_category:
    {onset: 6129, span: 3720, sync: 6638, next_step: 9992, cross_modal: 6943, chain: 3614, conditioned: 7578}
  # The paper gives no such caps. With these, no source has over 60% of a full category.
  per_source:
    {onset: 3600, span: 1800, sync: 1200, next_step: 5900, cross_modal: 4100, chain: 2100, conditioned: 3000}
  per_video: {onset: 4, span: 4, sync: 2, next_step: 50, cross_modal: 4, chain: 20, conditioned: 30}

# The paper's models. Without them cross_modal is skipped, and labels are not refined. With no `url`,
# a build starts each in turn (docs/models.md).
# models:
#   omni: {model: Qwen/Qwen3-Omni-30B-A3B-Instruct}
#   text: {model: Qwen/Qwen3-235B-A22B-Instruct-2507, serve: {gpus: 8}}

# Each serves the categories of the paper's Table 7.
sources:
  - {dataset: perception_test, root: perception_test}
  - {dataset: coin, root: coin}
  - {dataset: ave, root: ave}
  - {dataset: llp, root: llp}
  - {dataset: ov_avebench, root: ov_avebench}
  - {dataset: r_avst, root: r_avst} # Add `media`, the folder of UnAV-100's clips.
  - {dataset: unav100, root: unav100}
  - {dataset: music_avqa, root: music_avqa}
  - {dataset: wasd, root: wasd}
  - {dataset: avsbench, root: avsbench}
  - {dataset: epic_kitchens_100, root: epic_kitchens_100}
  # MAVERIX's questions have no times, so only a model can use them. Name your copy's fields.
  # - dataset: maverix
  #   annotations: maverix/questions.json
  #   columns: {video: video_id, label: question}
  #   media: maverix/videos
