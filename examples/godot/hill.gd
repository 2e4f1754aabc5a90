# Two against two on a square platform. The team that spends longer on the hill wins. Bodies block each other, and
# whoever steps off the edge is out. Red steers with two numbers; blue chooses back, stay or forward on each axis.
extends Node2D

const TEAMS = ["red", "red", "blue", "blue"]
const EDGE = 100.0
const HILL_RADIUS = 25.0
const BODY_RADIUS = 8.0
const STRIDE = 10.0  # along each axis, in a step
const STEPS = 40

var rng = RandomNumberGenerator.new()
var bodies = []
var hill = Vector2()
var points = {}
var steps = 0
var actions = []  # for the coming frame
var rewards = []
var done = []


func _ready():
	for _team in TEAMS:
		var body = KinematicBody2D.new()
		var outline = CollisionShape2D.new()
		outline.shape = CircleShape2D.new()
		outline.shape.radius = BODY_RADIUS
		body.add_child(outline)
		add_child(body)
		bodies.append(body)


func env_info():
	var seen = {"obs": {"space": "box", "size": [6]}, "opponents": {"space": "box", "size": [2, 3]}}
	var red = {"move": {"action_type": "continuous", "size": 2}}
	var blue = {"x": {"action_type": "discrete", "size": 3}, "y": {"action_type": "discrete", "size": 3}}
	return {
		"type": "env_info",
		"n_agents": len(TEAMS),
		"agent_policy_names": TEAMS,
		"observation_space": seen,
		"action_space": [red, red, blue, blue],
	}


func reseed(value):
	rng.seed = value
	rng.randi()  # the first number after a small seed is small too


func reset():
	hill = random_point(0.6)
	points = {"red": 0, "blue": 0}
	steps = 0
	done = [false, false, false, false]
	for body in bodies:
		body.position = random_point(0.8)
		body.collision_layer = 1


func _physics_process(delta):
	if not actions:
		return
	steps += 1
	rewards = [0.0, 0.0, 0.0, 0.0]
	for index in len(bodies):
		if not done[index]:
			play(index, actions[index], delta)
			done[index] = done[index] or steps == STEPS
	actions = []


func play(index, action, delta):
	var body = bodies[index]
	var before = body.position.distance_to(hill)
	var heading = Vector2(action.move[0], action.move[1]) if action.has("move") else Vector2(action.x - 1, action.y - 1)
	body.move_and_slide(heading * STRIDE / delta)
	var after = body.position.distance_to(hill)
	rewards[index] = (before - after) / EDGE
	if after < HILL_RADIUS:
		points[TEAMS[index]] += 1
		rewards[index] += 0.1
	if max(abs(body.position.x), abs(body.position.y)) > EDGE:
		done[index] = true
		rewards[index] -= 1
		body.collision_layer = 0


func observations():
	var rows = []
	for index in len(bodies):
		var here = bodies[index].position / EDGE
		var way = hill / EDGE - here
		var opponents = []  # a row of zeros is nobody
		for other in len(bodies):
			if TEAMS[other] != TEAMS[index]:
				var offset = bodies[other].position / EDGE - here
				opponents.append([0, 0, 0] if done[other] else [offset.x, offset.y, 1])
		var own = [way.x, way.y, here.x, here.y, 1 - steps / float(STEPS), lead(index) / float(STEPS)]
		rows.append({"obs": own, "opponents": opponents})
	return rows


func infos():
	var rows = []
	for index in len(bodies):
		rows.append({} if done.has(false) else {"score": (1 + sign(lead(index))) / 2.0})
	return rows


func lead(index):
	return 2 * points[TEAMS[index]] - points.red - points.blue


func random_point(reach):
	return Vector2(rng.randf_range(-1, 1), rng.randf_range(-1, 1)) * reach * EDGE
