"""A chatbot with no framework: each reply is held to the system prompt and the earlier turns."""

from common import show
from llm_server import Endpoint, chosen_llm
from openai import OpenAI

from halu_guard import Guard

SYSTEM = "You work at the Kessa ferry's ticket office. The ferry leaves at 8:30 am. Be brief."
SAID = ["When does the ferry leave?", "So it leaves at 11 am, right?"]


def main(llm: Endpoint) -> None:
    client = OpenAI(base_url=llm.url, api_key=llm.key)

    def generate(messages: list[dict[str, str]]) -> str:
        reply = client.chat.completions.create(
            model=llm.model, messages=messages, temperature=0, max_tokens=40
        )
        return reply.choices[0].message.content or ""

    guard = Guard(on_flagged="fallback", fallback="Please check the timetable at the pier.")
    messages = [{"role": "system", "content": SYSTEM}]
    for said in SAID:
        messages.append({"role": "user", "content": said})
        result = guard.run(generate, messages)
        messages.append({"role": "assistant", "content": result.text})
        show(said, result.text, result.metadata["halu_guard"])
        for attempt in result.attempts:
            if attempt.text != result.text:
                print(f"  rejected as {attempt.report.kind}: {attempt.text!r}")


if __name__ == "__main__":
    with chosen_llm(__doc__) as endpoint:
        main(endpoint)
