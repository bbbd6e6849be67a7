%YAML 1.2
---
urn: extension:warpflight:functions
# Substrait has no dictionary type: a plan declares a dictionary column as the
# type of its keys, and the result's Arrow schema shows the dictionary.
scalar_functions:
  - name: dictionary_encode
    description: >-
      The same values as a dictionary whose keys are the distinct non-null values
      of the whole input, in ascending order. The indices are INT32 unless
      index_type says otherwise; keys that outnumber it are an error.
    impls:
      - args:
          - name: values
            value: any1
        return: any1
      - args:
          - name: values
            value: any1
          - name: index_type
            options: [INT8, INT16, INT32, INT64]
        return: any1
  - name: dictionary_decode
    description: The values of a dictionary as a plain column of its key type.
    impls:
      - args:
          - name: dictionary
            value: any1
        return: any1
  - name: set_keys
    description: >-
      A dictionary whose keys are exactly the given ones, in ascending order.
      A row whose value is not among them becomes null.
    impls:
      - args:
          - name: dictionary
            value: any1
          - name: keys
            value: list<any1>
            constant: true
        nullability: DECLARED_OUTPUT
        return: any1?
  - name: add_keys
    description: The same values, in a dictionary that also has the given keys.
    impls:
      - args:
          - name: dictionary
            value: any1
          - name: keys
            value: list<any1>
            constant: true
        return: any1
  - name: remove_keys
    description: A dictionary without the given keys. Their rows become null.
    impls:
      - args:
          - name: dictionary
            value: any1
          - name: keys
            value: list<any1>
            constant: true
        nullability: DECLARED_OUTPUT
        return: any1?
  - name: remove_unused_keys
    description: The same values, in a dictionary of only the keys that a row uses.
    impls:
      - args:
          - name: dictionary
            value: any1
        return: any1
  - name: extract_list_element
    description: >-
      The element at an index, a constant or a column of any integer type.
      0 is the first element and -1 the last. An index outside the list gives null.
    impls:
      - args:
          - name: list
            value: list<any1>
          - name: index
            value: i8
        nullability: DECLARED_OUTPUT
        return: any1?
      - args:
          - name: list
            value: list<any1>
          - name: index
            value: i16
        nullability: DECLARED_OUTPUT
        return: any1?
      - args:
          - name: list
            value: list<any1>
          - name: index
            value: i32
        nullability: DECLARED_OUTPUT
        return: any1?
      - args:
          - name: list
            value: list<any1>
          - name: index
            value: i64
        nullability: DECLARED_OUTPUT
        return: any1?
