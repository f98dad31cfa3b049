import pytest

from simcore import read
from simcore.errors import InputError

RETAIL = {"user": "InvoiceNo", "object": "StockCode"}


@pytest.mark.parametrize(
    ("name", "options", "counts", "rated"),
    [
        ("lastfm/user_artists.dat", {}, (1892, 17632, 92834), True),
        ("delicious/contacts.txt", {}, (1861, 1861, 15328), False),
        ("ml-latest-small/ratings.csv", {}, (610, 9724, 100836), True),
        ("filmtrust/ratings.txt", {}, (1508, 2071, 35494), True),
        ("anime/ratings.tsv.gz", {}, (4714, 7157, 419943), True),
        ("gowalla/edges.tsv.gz", {}, (29858, 40981, 1027370), False),
        ("epinions/ratings.tsv.gz", {}, (22164, 296277, 912441), True),
        ("layouts/out.moreno_crime_crime", {}, (829, 551, 1476), False),
        ("layouts/BX-Book-Ratings.slice.csv", {}, (4287, 29248, 39268), True),
        ("layouts/movietweetings.dat", {}, (86, 798, 1000), True),
        ("layouts/online-retail-day.csv", RETAIL, (143, 1351, 3009), False),
        ("layouts/groceries.csv", {"format": "baskets"}, (9835, 169, 43367), False),
        ("layouts/small1976.csv", {"format": "table"}, (13, 34, 141), True),
        ("layouts/small1976long.csv", {}, (13, 34, 141), True),
        ("layouts/davis.csv", {}, (18, 14, 89), False),
        ("layouts/10x-v3", {"transpose": True}, (1107, 507, 23866), True),
        ("layouts/10x-v3/matrix.mtx.gz", {"transpose": True}, (1107, 507, 23866), True),
        ("layouts/USAir.txt", {"one_mode": True}, (332, 332, 2126), True),
    ],
)
def test_counts(real_data, name, options, counts, rated):
    network = read(real_data / name, **options)
    assert (len(network.users), len(network.objects), network.source["links"]) == counts
    assert (network.ratings is not None) == rated


@pytest.mark.parametrize(
    ("name", "option"),
    [("online-retail-day", "`user`"), ("groceries", "format='baskets'"), ("small1976", "format='table'")],
)
def test_a_needed_option_is_named(real_data, name, option):
    with pytest.raises(InputError, match=option):
        read(real_data / "layouts" / f"{name}.csv")


@pytest.mark.parametrize(
    ("links", "names", "target", "name"),
    [
        ("lastfm/user_artists.dat", "lastfm/artists.dat", "1686", '"Weird Al" Yankovic'),
        ("ml-latest-small/ratings.csv", "ml-latest-small/movies.csv", "1", "Toy Story (1995)"),
    ],
)
def test_names(real_data, links, names, target, name):
    network = read(real_data / links, names=real_data / names)
    assert network.names[network.objects.positions[target]] == name
    assert all(network.names)
