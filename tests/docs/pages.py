"""Finds the code in the manual. docs/contributing.md has the rules for writing it.

Usage: pages.py OUTPUT PAGE...; writes a C++ program that runs the page that its argument names.
"""

import pathlib
import re
import sys

PRINTED = re.compile(r"^\s*(?:print\(|tf\.print\(|std::cout).*(?:  # |  // )(.*)$", re.MULTILINE)


def blocks(page, language):
    """The page's code in that language, in order, with what comments hide from its readers."""
    pattern = rf"^```{language}\n(.*?)^```|^<!-- {language}\n(.*?)^-->"
    found = re.findall(pattern, page.read_text(), re.DOTALL | re.MULTILINE)
    return [shown or hidden for shown, hidden in found]


def cpp_program(pages):
    includes = {"<iostream>", "<map>", "<string>", '"tracefn/tracefn.h"'}
    definitions, calls = [], []
    for number, page in enumerate(pages):
        code = blocks(page, "cpp")
        includes.update(re.findall(r"^#include (.*)", "".join(code), re.MULTILINE))
        code = [re.sub(r"(?m)^#include .*", "", block) for block in code]
        programs = [block for block in code if "int main()" in block]
        # Each block sees the names of those before it, and may use them again.
        steps = [block for block in code if block not in programs]
        definitions += [
            f"namespace page{number} {{",
            *[program.replace("int main()", "void Main()") for program in programs],
            "void Run() {" + "Main();" * len(programs),
            *["{\n" + block for block in steps],
            "}" * len(steps) + "}}",
        ]
        calls.append(f'{{"{page.name}", page{number}::Run}},')
    return "\n".join(
        [
            *[f"#include {header}" for header in sorted(includes)],
            "namespace tf = tracefn;\nusing tf::Tensor;",
            *definitions,
            "int main(int, char** argv) { std::map<std::string, void (*)()>{",
            *calls,
            "}.at(argv[1])(); }\n",
        ]
    )


if __name__ == "__main__":
    pathlib.Path(sys.argv[1]).write_text(cpp_program([pathlib.Path(p) for p in sys.argv[2:]]))
