"""An import-linter contract: a module whose name starts with `_` is imported only from its own folder."""

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output


class Faces(Contract):
    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        folders = {module.rpartition(".")[0] for module in graph.modules}
        breaches = []
        for module in sorted(graph.modules):
            folder, _, name = module.rpartition(".")
            for importer in graph.find_modules_that_directly_import(module) if name.startswith("_") else ():
                if (importer if importer in folders else importer.rpartition(".")[0]) != folder:
                    breaches.append(f"{importer} imports {module}; import from {folder} instead")
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for breach in check.metadata["breaches"]:
            output.print_error(breach, bold=False)
