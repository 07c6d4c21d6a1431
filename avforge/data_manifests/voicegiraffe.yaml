# VoiceGiraffe: 1,500 questions on whole recordings, in five domains and two languages.
# Copy this file, make a folder `audio` beside it, and run `avforge fetch`, `plan` and `build`.
# docs/long-audio.md explains each key.
name: voicegiraffe
workspace: work
rules: strict # `paper` leaves out the checks that the paper does not have.
categories: [long_audio]
splits: {test: 1.0}
approval: [long_audio] # Items wait in pending.parquet until a person approves them.

sources:
  - dataset: recordings
    media: audio
    # annotations: shows.csv # Your own list: file or url, language, domain.
    search:
      results: 20
      # The paper does not give its keywords. These are ours.
      keywords:
        sports:
          en: [full match with commentary, full game radio broadcast]
          zh: [全场比赛 中文解说, 比赛录像 全场回放]
        esports:
          en: [esports grand final full cast]
          zh: [电竞 决赛 解说 完整版]
        tv_drama:
          en: [drama series full episode]
          zh: [电视剧 全集 第1集]
        news:
          en: [evening news full broadcast]
          zh: [晚间新闻 完整版]
        interview_podcast:
          en: [interview podcast full episode]
          zh: [访谈 播客 完整版]

# With no `url`, a build starts each in turn (docs/models.md). The paper's holistic model,
# Qwen3.5-Omni, and its writer, Gemini 3.0, are hosted services: add them as `holistic` and
# `writer`, each with a `url` and an `api_key_env`. Until then, `text` does their work.
models:
  omni: {model: Qwen/Qwen3-Omni-30B-A3B-Instruct, max_tokens: 4096}
  text: {model: Qwen/Qwen3-235B-A22B-Instruct-2507, max_tokens: 4096, serve: {gpus: 8}}

settings:
  long_audio:
    quotas:
      # Worked out from the averages in the paper's Table 2.
      task: {temporal: 250, semantic: 200, acoustic: 200, paralinguistic: 350, causal: 250, tracking: 250}
      language: {en: 750, zh: 750}
      # Ours: no domain has over 30%.
      domain: {sports: 450, esports: 450, tv_drama: 450, news: 450, interview_podcast: 450}
