# What each system of AVTrace's appendix A.1 is given.
qwen3-omni: {fps: 1, max_frames: 768}
qwen2.5-omni: {fps: 1, max_frames: 300, sound_s: 300}
# The paper leaves the rate to this model's own code. The rate here is our choice.
minicpm-o-4.5: {fps: 1}
gemma4-e4b: {fps: 1, max_frames: 30, first_s: 30}
interactiveomni: {fps: 1, max_frames: 30, first_s: 30, transport: frames}
