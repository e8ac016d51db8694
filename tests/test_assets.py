from cocktail_listener import assets

SHIPPED_PATHS = [
    path for path in assets.DIRECTORY.glob("*.*") if path.suffix not in (".py", ".md", ".typed")
]


def test_credits_name_every_asset_and_licence():
    credits = (assets.DIRECTORY / "CREDITS.md").read_text(encoding="utf-8")
    paths = [*SHIPPED_PATHS, *assets.DIRECTORY.glob("licences/*")]
    assert [path.name for path in paths if path.name not in credits] == []


def test_assets_total_under_10_mb():
    assert assets.DEMO.stat().st_size < 1e6
    assert sum(path.stat().st_size for path in SHIPPED_PATHS) < 10e6
