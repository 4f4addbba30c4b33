import unittest

from calc import add


class Adding(unittest.TestCase):
    def test_small_numbers(self):
        self.assertEqual(add(2, 3), 5)
