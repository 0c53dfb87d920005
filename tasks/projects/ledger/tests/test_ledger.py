import unittest

from ledger import balance


class BalanceTest(unittest.TestCase):
    def test_fees_are_taken_off(self) -> None:
        self.assertEqual(balance([("sale", 500), ("fee", 30)]), 470)

    def test_refunds_are_taken_off(self) -> None:
        self.assertEqual(balance([("sale", 500), ("refund", 200)]), 300)
