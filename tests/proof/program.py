# SPDX-License-Identifier: GPL-2.0-only
"""Run a function's instructions on a machine."""

import general_models
import vector_models
from bits import Failure
from general_models import RETURN


def _no_model(machine):
    raise Failure("no model", "this instruction is not known")


def model(insn):
    return general_models.model(insn) or vector_models.model(insn) or _no_model


class Program:
    def __init__(self, function):
        self.function = function
        self.instructions = {insn.address: insn for insn in function.instructions}
        self.steps = {insn.address: (model(insn), insn.end) for insn in function.instructions}

    def run(self, machine, limit):
        """Return the addresses of the instructions that ran, in order."""
        steps, trace = self.steps, []
        address = self.function.instructions[0].address
        try:
            for _ in range(limit):
                if address not in steps:
                    raise Failure("out of bounds", "execution leaves the function's instructions")
                trace.append(address)
                step, end = steps[address]
                target = step(machine)
                if target is None:
                    address = end
                elif target == RETURN:
                    return trace
                else:
                    address = target
            raise Failure("no return", f"still running after {limit} instructions")
        except Failure as failure:
            where = self.function.where(self.instructions[trace[-1]])
            raise Failure(*failure.args, f"at {where}") from None
