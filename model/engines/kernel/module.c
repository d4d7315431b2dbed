/* The kernel as a Python module. _routing.pyi describes it. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include "layer.h"

typedef bool Route(const Layer *);

/* NULL unless this processor has vectors of that many floats. */
static Route *route_for(int lanes) {
#ifdef __x86_64__
    if (lanes == 16 && __builtin_cpu_supports("avx512f")) return route_16;
    if (lanes == 8 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return route_8;
#endif
    return lanes == 4 ? route_4 : NULL;
}

static PyObject *supports(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int lanes;
    return PyArg_ParseTuple(arguments, "i", &lanes) ? PyBool_FromLong(route_for(lanes) != NULL) : NULL;
}

static bool holds(const Py_buffer *buffer, Py_ssize_t floats) { return (size_t)buffer->len == floats * sizeof(float); }

static PyObject *route(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int lanes, over_inputs;
    Py_ssize_t B, T, I, J;
    Py_buffer u, W, v, c;
    if (!PyArg_ParseTuple(arguments, "i(nnnn)py*y*w*w*", &lanes, &B, &T, &I, &J, &over_inputs, &u, &W, &v, &c))
        return NULL;
    Route *run = route_for(lanes);
    if (!run) {
        PyErr_Format(PyExc_ValueError, "this processor has no vectors of %d floats", lanes);
    } else if (T < 1 || I < 1 || J < 1 || !holds(&u, B * I * D) || !holds(&v, B * T * J * E) ||
               !holds(&W, (I + lanes - 1) / lanes * lanes * J * E * D) || (c.len && !holds(&c, B * T * I * J))) {
        PyErr_SetString(PyExc_ValueError, "the arrays do not have the sizes given");
    } else {
        PyThreadState *thread = PyEval_SaveThread();
        bool done = run(&(Layer){B, T, I, J, over_inputs, u.buf, W.buf, v.buf, c.len ? c.buf : NULL});
        PyEval_RestoreThread(thread);
        if (!done) PyErr_NoMemory();
    }
    PyBuffer_Release(&u);
    PyBuffer_Release(&W);
    PyBuffer_Release(&v);
    PyBuffer_Release(&c);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"supports", supports, METH_VARARGS, NULL},
    {"route", route, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT, .m_name = "_routing", .m_methods = methods};

PyMODINIT_FUNC PyInit__routing(void) { return PyModule_Create(&definition); }
