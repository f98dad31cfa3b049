"""A network as plain Python values, for comparing."""

import math


def links_of(network):
    ratings = [math.nan] * network.link_count if network.ratings is None else network.ratings.tolist()
    return {
        (network.users[user], network.objects[target]): None if math.isnan(rating) else rating
        for user, target, rating in zip(network.link_users(), network.link_objects, ratings, strict=True)
    }
