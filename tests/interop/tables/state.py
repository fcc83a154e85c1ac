"""Variables and the ops that update them, as files hold them."""

from tests.interop.rows import V1, calls


def after(tf, op, make):
    with tf.control_dependencies(tf.nest.flatten(op)):
        return make()


def on_resources(tf, use, *values):
    """What `use` gives for variables that hold `values`, and what they hold afterwards."""
    raw = tf.raw_ops
    handles = [
        raw.VarHandleOp(dtype=each.dtype, shape=each.shape, shared_name=f"v{n}")
        for n, each in enumerate(values)
    ]
    first = [
        raw.AssignVariableOp(resource=handle, value=each)
        for handle, each in zip(handles, values, strict=True)
    ]
    result = after(tf, first, lambda: use(*handles))
    dtype = values[0].dtype
    return result, after(
        tf, result, lambda: [raw.ReadVariableOp(resource=each, dtype=dtype) for each in handles]
    )


def on_references(tf, use, *values, op="VariableV2"):
    """The same for the variables of TensorFlow 1."""
    made = [getattr(tf.raw_ops, op)(shape=each.shape, dtype=each.dtype) for each in values]
    # An assignment may take over its value's buffer, which must not be that of a feed.
    pairs = zip(made, values, strict=True)
    first = [tf.raw_ops.Assign(ref=variable, value=each * 1) for variable, each in pairs]
    result = after(tf, first, lambda: use(*made))
    return result, after(tf, result, lambda: [each * 1 for each in made])


def resource(call, dtypes="float32", holds=""):
    code = f"on_resources(tf, lambda a, b, c: {call}, x32, u32, v32)"
    return V1(code, dtypes, holds=f"VarHandleOp ReadVariableOp {holds}", on_resources=on_resources)


def reference(call, dtypes="float32", holds=""):
    code = f"on_references(tf, lambda a, b, c: {call}, x32, u32, v32)"
    return V1(code, dtypes, holds=f"VariableV2 {holds}", on_references=on_references, after=after)


def with_four(on, call):
    code = f"on(tf, lambda a, b, c, d: tf.raw_ops.{call}, x32, u32, v32 + 1, w32 + 2)"
    return V1(code, on=on)


# Each has a form for either kind of variable.
STEPS = """
    ApplyAdaMax(var=a, m=b, v=c, beta1_power=0.5, lr=u, beta1=0.6, beta2=0.8, epsilon=v, grad=y32)
    ApplyAdadelta(var=a, accum=b, accum_update=c, lr=u, rho=0.8, epsilon=v, grad=y32)
    ApplyAdagrad(var=a, accum=b, lr=u, grad=y32)
    ApplyAdagradV2(var=a, accum=b, lr=u, epsilon=v, grad=y32)
    ApplyAdagradV2(var=a, accum=b, lr=u, epsilon=v, grad=y32, update_slots=False)
    ApplyAdam(var=a, m=b, v=c, beta1_power=0.5, beta2_power=0.7, lr=u, beta1=0.6, beta2=0.8, epsilon=v, grad=y32)
    ApplyAdam(var=a, m=b, v=c, beta1_power=0.5, beta2_power=0.7, lr=u, beta1=0.6, beta2=0.8, epsilon=v, grad=y32, use_nesterov=True)
    ApplyFtrl(var=a, accum=b, linear=c, grad=y32, lr=u, l1=v, l2=0.3, lr_power=-0.5)
    ApplyFtrlV2(var=a, accum=b, linear=c, grad=y32, lr=u, l1=v, l2=0.3, l2_shrinkage=0.2, lr_power=-0.7)
    ApplyFtrlV2(var=a, accum=b, linear=c, grad=y32, lr=u, l1=v, l2=0.3, l2_shrinkage=0.2, lr_power=-0.7, multiply_linear_by_lr=True)
    ApplyGradientDescent(var=a, alpha=u, delta=y32)
    ApplyMomentum(var=a, accum=b, lr=u, grad=y32, momentum=v)
    ApplyMomentum(var=a, accum=b, lr=u, grad=y32, momentum=v, use_nesterov=True)
    ApplyRMSProp(var=a, ms=b, mom=c, lr=u, rho=0.8, momentum=v, epsilon=0.1, grad=y32)
    ScatterNdAdd(ref=a, indices=i41, updates=y42)
    ScatterNdSub(ref=a, indices=k41, updates=y42)
    ScatterNdUpdate(ref=a, indices=[[2, 0], [0, 1]], updates=y2)
    SparseApplyAdagrad(var=a, accum=b, lr=u, grad=y22, indices=[2, 0])
    SparseApplyAdagradV2(var=a, accum=b, lr=u, epsilon=v, grad=y22, indices=[2, 0])
    SparseApplyAdagradV2(var=a, accum=b, lr=u, epsilon=v, grad=y12, indices=k1, update_slots=False)
"""
OF_RESOURCES = """
    AssignAddVariableOp(resource=a, value=y32)
    AssignSubVariableOp(resource=a, value=y32)
    AssignVariableOp(resource=a, value=y32)
    DisableCopyOnRead(resource=a)
    ResourceGather(resource=a, indices=i23, dtype=x32.dtype)
    ResourceGatherNd(resource=a, indices=k41, dtype=x32.dtype)
    ResourceScatterAdd(resource=a, indices=i4, updates=y42)
    ResourceScatterSub(resource=a, indices=k4, updates=y)
    ResourceScatterUpdate(resource=a, indices=[2, 0], updates=y22)
    ResourceStridedSliceAssign(ref=a, begin=[2, 0], end=[0, 1], strides=[-1, 1], value=y21)
    VariableShape(input=a, out_type=tf.int64)
"""
OF_REFERENCES = """
    Assign(ref=a, value=y32 * 2)
    AssignAdd(ref=a, value=y32)
    AssignSub(ref=a, value=y32)
    RefIdentity(input=a)
    ScatterAdd(ref=a, indices=i4, updates=y42)
    ScatterSub(ref=a, indices=k4, updates=y)
    ScatterUpdate(ref=a, indices=[2, 0], updates=y22)
    StridedSliceAssign(ref=a, begin=[2, 1], end=[0, 2], strides=[-1, 1], value=y3, end_mask=1, shrink_axis_mask=2)
"""
SPARSE_KERAS = "tf.raw_ops.ResourceSparseApplyKerasMomentum(var=a, accum=b, lr=u, grad=y22, indices=[2, 0], momentum=v"
CENTERED = "ApplyCenteredRMSProp(var=a, mg=b, ms=c, mom=d, lr=u, rho=0.8, momentum=v, epsilon=0.1, grad=y32)"
AMSGRAD = "ApplyAdamWithAmsgrad(var=a, m=b, v=c, vhat=d, beta1_power=0.5, beta2_power=0.7, lr=u, beta1=0.6, beta2=0.8, epsilon=v, grad=y32)"
KERAS = "tf.raw_ops.ResourceApplyKerasMomentum(var=a, accum=b, lr=u, grad=y32, momentum=v"

ROWS = [
    *(resource(f"tf.raw_ops.Resource{call}") for call in calls(STEPS)),
    *(reference(f"tf.raw_ops.{call}") for call in calls(STEPS)),
    *(resource(f"tf.raw_ops.{call}", "float32 int64") for call in calls(OF_RESOURCES)),
    *(reference(f"tf.raw_ops.{call}", "float32 int64") for call in calls(OF_REFERENCES)),
    *(
        resource(f"{call}, use_nesterov={nesterov})")
        for call in (KERAS, SPARSE_KERAS)
        for nesterov in (False, True)
    ),
    with_four(on_resources, f"Resource{AMSGRAD}"),
    with_four(on_resources, f"Resource{CENTERED}"),
    with_four(on_references, CENTERED),
    reference(
        "tf.cond(x < 9, lambda: tf.raw_ops.AssignAdd(ref=a, value=y32) * 1, lambda: y32)",
        holds="RefSwitch",
    ),
    reference(
        "tf.while_loop(lambda n: n < 3, lambda n: [after(tf, tf.raw_ops.AssignAdd(ref=a, value=y32), lambda: n + 1)], [0])",
        holds="RefEnter",
    ),
    V1(
        "on_references(tf, lambda a: tf.raw_ops.AssignAdd(ref=a, value=y3), x3, op='Variable')",
        holds="Variable",
        on_references=on_references,
    ),
    V1("after(tf, tf.raw_ops.NoOp(), lambda: x3 * 2)", after=after),
]
