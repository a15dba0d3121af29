"""corrflow's blocks inside other tools. Each adapter imports its host only when it is used."""
