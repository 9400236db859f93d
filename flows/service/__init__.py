"""What runs in the background: the embedded Prefect server, and the agent that carries out the schedules."""
