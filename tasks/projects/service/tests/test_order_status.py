import unittest

from order_status import may_change


class StatusTest(unittest.TestCase):
    def test_an_order_is_paid_before_it_ships(self) -> None:
        self.assertTrue(may_change("paid", "shipped"))
        self.assertFalse(may_change("new", "shipped"))
