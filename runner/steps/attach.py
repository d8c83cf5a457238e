"""`attach` as a step of its own. It is a modifier, so the engine keeps the files, and the step has nothing to do."""

from runner.steps.base import Context, NoKeys, Verb


class Attach(Verb[NoKeys]):
    schema = """
        doc: >
          Keep a file, or a list of them, in the run folder, and link it in the reports. Beside another verb it is a
          modifier, which does so after that step, however it ends.
        forms: {string: {}, array: {items: {type: string}}}
    """

    async def run(self, ctx: Context[NoKeys]) -> None:
        return None
