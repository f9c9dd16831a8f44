"""How a setting is declared, typed and spelt. Each stands beside the code that reads it."""
