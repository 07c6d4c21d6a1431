"""Runs in vLLM's own environment: reports what its parsers and loaders make of what we send.

python vllm_parsers.py GIVEN.json FOUND.json
"""

import json
import sys
from pathlib import Path

import vllm.platforms
from vllm.platforms.cpu import CpuPlatform

# The CUDA wheel finds no platform without a GPU, and the argument parser's defaults need one.
vllm.platforms._current_platform = CpuPlatform()

from vllm.entrypoints.cli.serve import ServeSubcommand  # noqa: E402
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest  # noqa: E402
from vllm.multimodal.media import MediaConnector  # noqa: E402
from vllm.renderers.chat_utils.chat_message import parse_chat_message_content_mm_part  # noqa: E402
from vllm.utils.argparse_utils import FlexibleArgumentParser  # noqa: E402
from vllm.v1.structured_output.backend_xgrammar import validate_xgrammar_grammar  # noqa: E402


def serve_options(arguments):
    parser, command = FlexibleArgumentParser(), ServeSubcommand()
    command.subparser_init(parser.add_subparsers(dest="subparser"))
    command.validate(options := parser.parse_args(arguments))
    grammar = options.structured_outputs_config
    plain = {k: v for k, v in vars(options).items() if isinstance(v, str | int | float)}
    return plain | {"grammar": [grammar.backend, grammar.disable_any_whitespace]}


def perceived(body, clips):
    request = ChatCompletionRequest.model_validate(body)
    sampling = request.to_sampling_params(request.max_tokens, {})
    validate_xgrammar_grammar(sampling)
    found = {"ignored": list(request.model_extra), "schema": sampling.structured_outputs.json}
    connector = MediaConnector(request.media_io_kwargs, allowed_local_media_path=clips)
    content = request.messages[0]["content"]
    for part in () if isinstance(content, str) else content:
        kind, held = parse_chat_message_content_mm_part(part)
        if kind == "image_url":
            connector.fetch_image(held)
            found["images"] = found.get("images", 0) + 1
        if kind == "video_url":
            loaded = (
                connector.fetch_video(held, video_processor=processor).media[1]
                for processor in (None, "Qwen2VLVideoProcessor")
            )
            found["frames"] = [each["frames_indices"] for each in loaded]
        if kind == "input_audio":
            held = f"data:audio/{held['format']};base64,{held['data']}"
        if kind in ("video_url", "input_audio"):
            wave, rate = connector.fetch_audio(held)
            found["sound_s"] = wave.shape[-1] / rate
    return found


def attempted(parse, *arguments):
    try:
        return parse(*arguments)
    except (Exception, SystemExit) as error:
        return {"refused": repr(error)}


if __name__ == "__main__":
    given = json.loads(Path(sys.argv[1]).read_text())
    found = {name: attempted(serve_options, each) for name, each in given["commands"].items()}
    for name, body in given["bodies"].items():
        found[name] = attempted(perceived, body, given["clips"])
    Path(sys.argv[2]).write_text(json.dumps(found))
