"""CPU time and peak memory of every verb, from small inputs to large, start-up included.

DATA holds eurosat/, dubai/, brighton/ and flights/seneca/. Larger sets are made from their training
images by enlarging, repeating and swapping colours, so nothing here says anything about accuracy.
Linux only.
"""
