import unittest

from packing import boxes


class BoxesTest(unittest.TestCase):
    def test_full_boxes(self) -> None:
        self.assertEqual(boxes(24, 12), 2)

    def test_the_rest_gets_a_box(self) -> None:
        self.assertEqual(boxes(25, 12), 3)
