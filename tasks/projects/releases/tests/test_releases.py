import unittest

from releases import latest


class LatestTest(unittest.TestCase):
    def test_a_pre_release_is_left_out(self) -> None:
        self.assertEqual(latest(["1.4", "2.0-rc1"]), "1.4")

    def test_numbers_are_compared_as_numbers(self) -> None:
        self.assertEqual(latest(["1.9", "1.10"]), "1.10")
