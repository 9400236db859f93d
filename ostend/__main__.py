from ostend.cli import main

main(prog_name="ostend")
