import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from weightmax import InputError, run
from weightmax.envs.multiplexer import Multiplexer

NAME = "weightmax/Multiplexer-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"address_bits": 2}])
def test_it_passes_gymnasiums_checker(options):
    check_env(gymnasium.make(NAME, **options).unwrapped)


@pytest.mark.parametrize("address_bits", [1, 2, 4, 7])
def test_it_pays_for_the_addressed_bit(address_bits):
    env = gymnasium.make(NAME, address_bits=address_bits)
    for seed in range(100):
        bits, _ = env.reset(seed=seed)
        assert len(bits) == address_bits + 2**address_bits
        address = int("".join("1" if bit > 0 else "0" for bit in bits[:address_bits]), 2)
        action = seed % 2
        right = bits[address_bits + address] == (1 if action else -1)
        assert env.step(action)[1:4] == (1 if right else -1, True, False)


def test_its_bits_are_fair_and_independent():
    env = Multiplexer(7)
    env.reset(seed=0)
    bits = np.array([env.reset()[0] for _ in range(2000)])
    assert set(bits.flat) == {-1, 1}
    assert np.abs(bits.mean(axis=0)).max() < 0.12
    assert np.abs(bits.T @ bits / len(bits) - np.eye(135)).max() < 0.12


def test_a_wrapper_around_it_is_not_bypassed():
    doubled = gymnasium.wrappers.TransformReward(Multiplexer(2), lambda reward: 2 * reward)
    assert set(run("mux6", {"episodes": 30}, env=doubled).returns) == {-2, 2}


@pytest.mark.parametrize("address_bits", [0, 13, 2.5, "two", True])
def test_a_wrong_size_is_refused(address_bits):
    with pytest.raises(InputError, match=r"address_bits = .*from 1 to 12"):
        gymnasium.make(NAME, address_bits=address_bits)


def test_numpy_sizes_are_accepted():
    assert Multiplexer(np.int64(2)).observation_space.shape == (6,)
