"""A real LiteLLM proxy, and the model on loopback that it calls."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

KEY = "sk-a-made-up-key-for-the-tests-only-0123456789"
# Without these, LiteLLM fetches its price list and other files when it starts.
OFFLINE = dict.fromkeys(
    (
        f"LITELLM_LOCAL_{name}"
        for name in (
            *("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS"),
            *("BLOG_POSTS", "POLICY_TEMPLATES"),
        )
    ),
    "True",
)
MODELS = """
general_settings: {{master_key: {key}}}
litellm_settings: {{telemetry: false, num_retries: 0}}
model_list:
  - model_name: openai
    litellm_params: {{model: openai/gpt-4o, api_base: "{url}/v1", api_key: a}}
  - model_name: anthropic
    litellm_params: {{model: anthropic/claude-sonnet-4-5, api_base: "{url}", api_key: a}}
"""


class Model(ThreadingHTTPServer):
    """It answers every request by calling the tool `save` with `arguments`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.received, self.arguments = f"http://127.0.0.1:{self.server_port}", [], {}
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(request)
        shape = {"completions": chat, "responses": responses, "messages": messages}
        whole, events = shape[self.path.split("?")[0].rpartition("/")[2]](self.server.arguments)
        is_stream = request.get("stream")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        lines = (f"event: {e.get('type', 'message')}\ndata: {json.dumps(e)}\n\n" for e in events)
        self.wfile.write(("".join(lines) if is_stream else json.dumps(whole)).encode())

    def log_message(self, *args):
        pass


def chat(arguments):
    function = {"name": "save", "arguments": json.dumps(arguments)}
    call = {"index": 0, "id": "new", "type": "function", "function": function}
    message, end = {"role": "assistant", "tool_calls": [call]}, {"finish_reason": "tool_calls"}

    def answer(**choice):
        return {"id": "a", "created": 1, "model": "gpt-4o", "choices": [{"index": 0, **choice}]}

    return answer(message=message, **end), [answer(delta=message), answer(delta={}, **end)]


def responses(arguments):
    call = {"type": "function_call", "id": "f", "call_id": "new", "name": "save"}
    call |= {"arguments": json.dumps(arguments), "status": "completed"}
    whole = {"id": "a", "object": "response", "created_at": 1, "model": "gpt-4o"}
    whole |= {"status": "completed", "output": [call]}
    whole["usage"] = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return whole, [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.done", "output_index": 0, "item": call},
        {"type": "response.completed", "response": whole},
    ]


def messages(arguments):
    call = {"type": "tool_use", "id": "new", "name": "save", "input": arguments}
    start = {"id": "a", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    start |= {"content": [], "usage": {"input_tokens": 1, "output_tokens": 1}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    end = {"stop_reason": "tool_use"}
    return start | end | {"content": [call]}, [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": call | {"input": {}}},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]


@contextmanager
def gateway(folder, model, guardrails, environment=os.environ):
    """Gives a client of it."""
    (folder / "config.yaml").write_text(MODELS.format(key=KEY, url=model.url) + guardrails)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("litellm"), "--config", "config.yaml"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    headers = {"Authorization": f"Bearer {KEY}"}
    with (
        subprocess.Popen(command, cwd=folder, env=environment | OFFLINE) as proxy,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120) as client,
    ):
        try:
            deadline = time.monotonic() + 1500
            while not is_up(client):
                assert proxy.poll() is None and time.monotonic() < deadline, "it did not start"
                time.sleep(0.5)
            yield client
        finally:
            proxy.terminate()


def is_up(client):
    with suppress(httpx.TransportError):
        return client.get("/health/liveliness").is_success
    return False
