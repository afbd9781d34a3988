"""Small classes that a function instantiates itself. Their objects are records, which never change."""

import ast
from typing import Any


def returning_attributes(init: ast.FunctionDef) -> ast.FunctionDef:
    """`__init__` with a variable for each attribute that it assigns. It returns their names and values."""
    owner = init.args.args[0].arg

    def is_own(node: ast.AST) -> bool:
        return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == owner

    nodes = (node for node in ast.walk(init) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    variables = {node.attr: f"{owner}_{node.attr}_" for node in nodes if is_own(node)}

    class Variables(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if isinstance(node, ast.Attribute) and is_own(node) and node.attr in variables:
                return ast.copy_location(ast.Name(variables[node.attr], node.ctx), node)
            return self.generic_visit(node)

    Variables().visit(init)
    pairs = "".join(f"({name!r}, {variable}), " for name, variable in variables.items())
    init.body.append(ast.increment_lineno(ast.parse(f"return ({pairs})").body[0], init.lineno - 1))
    return init
