from master.rollout.eval_envs import EvalEnvs  # noqa: F401
