"""Runs SavedModels as TF Serving does: through TensorFlow's C++ loader, with XLA off.

Usage: python -I -S cpp_loader.py LIBRARY < requests.json

A request is `{"export": directory, "feeds": {tensor: [dtype, vector]}, "fetches": {key: tensor}}`.
Its response is `{key: flat values}`, or `{"error": message}`. Imports the standard library only.
"""

import ctypes
import json
import sys
from ctypes import c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import cache

# The values of TF_DataType, and the layout of one element. A TF_TString has 24 bytes.
FLOAT, STRING, INT64 = 1, 7, 9
ELEMENT_TYPES = {FLOAT: c_float, STRING: c_int64 * 3, INT64: c_int64}


class Handle(c_void_p):
    """An opaque pointer. ctypes would convert a plain `c_void_p` result to an int."""


class Port(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class TensorFlowError(Exception):
    pass


@cache
def load_library():
    return ctypes.CDLL(sys.argv[1])


def call_api(name, *arguments, return_type=Handle):
    function = load_library()[name]
    function.restype = return_type
    return function(*arguments)


def call_checked(name, *arguments):
    status = call_api("TF_NewStatus")
    result = call_api(name, *arguments, status)
    if call_api("TF_GetCode", status, return_type=c_int):
        raise TensorFlowError(call_api("TF_Message", status, return_type=c_char_p).decode())
    return result


def make_array(element_type, values):
    return (element_type * len(values))(*values)


def get_elements(tensor):
    count = call_api("TF_TensorElementCount", tensor, return_type=c_int64)
    element_type = ELEMENT_TYPES[call_api("TF_TensorType", tensor, return_type=c_int)]
    return (element_type * count).from_address(call_api("TF_TensorData", tensor).value or 0)


def encode_tensor(dtype, values):
    size = c_size_t(ctypes.sizeof(ELEMENT_TYPES[dtype]) * len(values))
    tensor = call_api("TF_AllocateTensor", dtype, make_array(c_int64, [len(values)]), 1, size)
    if dtype == STRING:
        for tstring, text in zip(get_elements(tensor), map(str.encode, values), strict=True):
            call_api("TF_StringInit", tstring)
            call_api("TF_StringCopy", tstring, text, c_size_t(len(text)))
    else:
        get_elements(tensor)[:] = values
    return tensor


def decode_string(tstring):
    size = call_api("TF_StringGetSize", tstring, return_type=c_size_t)
    return ctypes.string_at(call_api("TF_StringGetDataPointer", tstring), size).decode()


def decode_tensor(tensor):
    is_text = call_api("TF_TensorType", tensor, return_type=c_int) == STRING
    return [decode_string(element) if is_text else element for element in get_elements(tensor)]


@cache
def load_session(export):
    graph, tags = call_api("TF_NewGraph"), make_array(c_char_p, [b"serve"])
    arguments = (
        call_api("TF_NewSessionOptions"),
        None,
        export.encode(),
        tags,
        len(tags),
        graph,
        None,
    )
    return call_checked("TF_LoadSessionFromSavedModel", *arguments), graph


def find_ports(graph, tensor_names):
    pairs = (name.encode().split(b":") for name in tensor_names)
    ports = [Port(call_api("TF_GraphOperationByName", graph, name), int(i)) for name, i in pairs]
    return make_array(Port, ports)


def run_request(export, feeds, fetches):
    tensors = make_array(Handle, [encode_tensor(*feed) for feed in feeds.values()])
    results = (Handle * len(fetches))()
    try:
        session, graph = load_session(export)
        inputs = (find_ports(graph, feeds), tensors, len(feeds))
        outputs = (find_ports(graph, fetches.values()), results, len(fetches))
        call_checked("TF_SessionRun", session, None, *inputs, *outputs, None, 0, None)
    except TensorFlowError as error:
        return {"error": str(error)}
    return dict(zip(fetches, map(decode_tensor, results), strict=True))


if __name__ == "__main__":
    call_api("_ZN10tensorflow21DisableXlaCompilationEv")  # tensorflow::DisableXlaCompilation()
    json.dump([run_request(**request) for request in json.load(sys.stdin)], sys.stdout)
