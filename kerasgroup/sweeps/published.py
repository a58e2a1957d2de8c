"""The medians of Locatello et al. (2020), Tables 5 to 9, and when a run may stand beside them."""

from kerasgroup.sweeps.results import Row

SCORES = ("beta_vae", "factor_vae", "mig", "dci", "modularity", "sap")
_METHODS = (
    *("beta_vae", "factor_vae", "beta_tcvae", "dip_vae_i", "dip_vae_ii", "annealed_vae"),
    *("ada_mlvae", "ada_gvae"),
)
# In percent: a row a method, a column a score.
_MEDIANS = {
    "dsprites": (
        (82.3, 66.0, 10.2, 18.6, 82.2, 4.9),
        (85.3, 75.0, 14.9, 25.6, 81.4, 6.7),
        (86.4, 73.6, 18.0, 30.4, 85.8, 6.4),
        (77.4, 57.2, 3.5, 7.4, 87.9, 1.6),
        (80.4, 57.6, 5.9, 11.0, 83.1, 3.1),
        (68.6, 56.5, 7.6, 7.7, 86.0, 1.8),
        (89.6, 70.1, 11.5, 29.4, 89.7, 3.6),
        (92.3, 84.7, 26.6, 47.9, 91.3, 7.4),
    ),
    "smallnorb": (
        (74.0, 49.5, 21.4, 28.0, 89.5, 9.8),
        (72.4, 60.8, 23.2, 32.7, 84.4, 9.6),
        (76.5, 54.2, 21.0, 30.2, 88.0, 9.6),
        (83.1, 68.0, 16.2, 23.2, 80.6, 6.9),
        (83.5, 55.1, 24.1, 29.3, 86.0, 11.8),
        (55.0, 41.3, 4.9, 12.3, 98.5, 4.9),
        (91.0, 72.1, 31.1, 34.1, 86.1, 15.3),
        (87.9, 55.5, 25.6, 33.8, 78.8, 10.6),
    ),
    "cars3d": (
        (100.0, 87.9, 8.8, 22.5, 90.2, 1.0),
        (100.0, 91.8, 10.6, 24.5, 93.4, 1.7),
        (100.0, 90.2, 12.0, 27.8, 91.0, 1.4),
        (100.0, 88.2, 5.3, 17.4, 84.8, 1.2),
        (100.0, 83.7, 4.3, 13.9, 87.2, 1.0),
        (100.0, 81.0, 6.8, 14.6, 87.1, 1.1),
        (100.0, 87.4, 14.7, 45.6, 94.6, 2.8),
        (100.0, 90.2, 15.0, 54.0, 93.9, 9.4),
    ),
    "shapes3d": (
        (98.6, 83.9, 22.0, 58.8, 93.8, 6.2),
        (94.2, 82.5, 27.0, 67.2, 94.3, 6.1),
        (99.8, 86.8, 27.1, 70.9, 93.8, 7.9),
        (95.6, 79.7, 15.2, 55.9, 95.6, 4.0),
        (97.8, 88.4, 18.1, 41.9, 91.0, 6.3),
        (86.1, 80.9, 35.9, 47.4, 89.0, 6.2),
        (100.0, 100.0, 50.9, 94.0, 98.8, 12.7),
        (100.0, 100.0, 56.2, 94.6, 97.5, 15.3),
    ),
    "mpi3d_real": (
        (54.6, 32.2, 7.2, 19.5, 87.4, 3.7),
        (63.8, 44.3, 28.6, 28.7, 87.8, 9.9),
        (63.1, 40.9, 12.1, 25.0, 89.9, 6.2),
        (78.1, 57.7, 9.6, 26.8, 91.9, 5.7),
        (60.6, 36.9, 8.1, 16.9, 86.8, 4.0),
        (34.6, 31.3, 4.3, 10.1, 94.2, 3.5),
        (72.6, 47.6, 24.1, 28.5, 87.5, 7.4),
        (78.9, 62.1, 28.4, 40.1, 91.6, 21.5),
    ),
}


def medians(row: Row) -> dict[str, float] | None:
    """The paper's figures for runs like this one; None if its data or settings differ."""
    matches = (
        row.get("is_published_data")
        and row["data"] in _MEDIANS
        and row["method"] in _METHODS
        and row.get("preset") == "reference"
        and row.get("k") in (None, "random")
        and not row.get("variation")
        and row.get("steps") == (150_000 if row["method"] == "factor_vae" else 300_000)
    )
    if not matches:
        return None
    percents = _MEDIANS[row["data"]][_METHODS.index(row["method"])]
    return {score: percent / 100 for score, percent in zip(SCORES, percents, strict=True)}
