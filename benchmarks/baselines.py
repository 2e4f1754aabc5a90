"""python -m benchmarks.baselines [CHECK...]: VDN and QMIX on SMAX, and SAC on VMAS's navigation.

Each has the game of a config in examples/ and default settings. `benchmarks.untuned` has PPO in the same games.
"""

from benchmarks.untuned import SMAX_WINS, Row, main, played

CHECKS = {
    "vdn_2s3z": Row("smax_2s3z.toml", 500_000, "0.9", SMAX_WINS, {"algo": "vdn"}, is_small=False),
    "qmix_2s3z": Row("smax_2s3z.toml", 500_000, "0.9", SMAX_WINS, {"algo": "qmix"}, is_small=False),
    "vdn_5m_vs_6m": Row("smax_5m_vs_6m.toml", 2_000_000, "", SMAX_WINS, {"algo": "vdn"}, is_small=False),
    "sac_navigation": Row(
        "vmas_navigation.toml", 495_000, "95% of MAPPO's", played(), {"algo": "sac", "critic": "state"}, is_small=False
    ),
}

if __name__ == "__main__":
    main(CHECKS, __doc__)
